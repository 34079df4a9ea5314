# A first wave that fills the space, then waves of Thompson sampling from a Gaussian process.
name: bayes
