"""The parts that a turn works with. `foldline.turn` tells how they fit together."""
