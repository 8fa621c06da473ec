# Jobs side by side on this machine. joblib divides the cores among them.
defaults: [joblib, _self_]
n_jobs: 2
