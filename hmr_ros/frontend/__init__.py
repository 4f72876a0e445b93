"""From views and predictions to observations of people: in images, from edges, or in keypoints."""
