"""From a margin to what a person is told: the verdict, its reasons, its headers and the sender rules."""
