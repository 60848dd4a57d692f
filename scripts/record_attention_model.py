"""Rewrites data/attention-modelled.csv. Needs AMD's kernels: workbench baselines --download."""

from workbench.experiments.calibration.attention import RECORDED, model_shapes, published

if __name__ == "__main__":
    model_shapes(published()).to_csv(RECORDED, index=False)
