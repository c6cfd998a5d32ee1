"""Plots. Matplotlib is imported only once there is one to draw. Start at `style`."""
