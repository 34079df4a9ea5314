# A first wave that fills the space, then waves led by Optuna's TPE.
name: tpe
