from toposom.experiment.entry import evaluate

if __name__ == "__main__":
    evaluate()
