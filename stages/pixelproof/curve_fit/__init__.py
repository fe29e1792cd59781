"""The tutorial that fits a parabola by gradient descent."""
