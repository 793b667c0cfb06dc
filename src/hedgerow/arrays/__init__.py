"""The array interfaces: replay with `combine` and `play`, stream with `Mixture` and `Learner`."""
