"""`yawgate predict`: runs `Estimator` over many files, in order and in bounded memory."""
