# Does a baseline help REINFORCE, when each method is tuned alike? The methods are the presets in experiment/.
env: [cartpole, acrobot, pendulum]

sweep:
  compare: experiment
  space:
    experiment: [no_baseline, value_baseline, grpo]
  runs: 120
  confirm_seeds: 20
  explain_runs: 0
  reference_scores: {pendulum: -150} # about what a good policy scores; the other two have bars
