"""What the rounds and the identity check each add to `fit`, at the same number of steps.

python benchmarks/ablation.py snacks no-rounds    # the detector learns from synthetic scenes alone
python benchmarks/ablation.py snacks no-identity  # the rounds use the paper's check, and paste no real items
"""

import sys

from common import RUNS
from fit_accuracy import SHOPS, score

from mmdet_aco import fit
from mmdet_aco.engine.consistency import ConsistencyCheckHook
from mmdet_aco.till.fit.check import IdentityCheckHook

if __name__ == "__main__":
    shop, variant = sys.argv[1:]
    options = {"no-rounds": {"train_cfg.rounds.real_share": 0}, "no-identity": {}}[variant]
    IdentityCheckHook.before_stage = lambda *_, **__: None
    IdentityCheckHook.judge = lambda self, seen: ConsistencyCheckHook.judge(self, self._unbiased(seen))
    exemplars, unlabelled, val = SHOPS[shop]()
    print(score(fit(exemplars, unlabelled, RUNS / f"{shop}-{variant}", options=options).model, val))
