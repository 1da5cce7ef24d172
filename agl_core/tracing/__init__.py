"""Records one trial frame by frame, with its Grad-CAM and outcome."""
