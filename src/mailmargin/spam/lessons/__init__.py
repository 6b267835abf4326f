"""An owner's lessons: teaching them, keeping a process in step with the store, and moving them between stores."""
