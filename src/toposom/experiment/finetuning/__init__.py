"""Training a backbone through its map: `experiment=finetune`."""
