# @package analyses.tripartite
_target_: toposom.benchmarks.tripartite.tripartite
enabled: true
stimuli: texforms
brain_file: occipitoTemp_Multivariate11-Apr-2018.mat
