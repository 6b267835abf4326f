"""What a table's cells mean: one typed schema, learnt when fitting and applied when scoring."""
