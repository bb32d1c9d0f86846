"""The bootstrap ellipse fitter of Cabrera and Meer."""
