"""
Certify a leaderboard
=====================

The top entry of a leaderboard looks better than it is, because it was picked for its score. If
all that you have is each entry's number of errors, :func:`~sklearn_ddwub.certify_counts` corrects
for that. The entries here are simulated, so their true error rates are known.
"""

# %%
# Thirty teams submit to one test set of 2,000 examples. Eight are about equally good.
import numpy as np

from sklearn_ddwub import certify_counts
from sklearn_ddwub.plots import BoundComparisonDisplay, CandidateRankingDisplay

rng = np.random.default_rng(0)
n_samples = 2000
true_rates = rng.permutation(np.append(rng.uniform(0.08, 0.085, 8), rng.uniform(0.1, 0.25, 22)))
errors = {f"team {j + 1}": count for j, count in enumerate(rng.binomial(n_samples, true_rates))}

certificate = certify_counts(errors, n_samples)
print(certificate)
print(f"Its true error rate: {true_rates[certificate.best_index]:.2%}")

# %%
# Where the intervals overlap, the order says little. The winner can be this far behind the
# entry that is truly best:
print(f"At most {certificate.excess_risk_bound():.1%}, with 95% confidence")
_ = CandidateRankingDisplay.from_certificate(certificate)

# %%
# The default bound spends almost nothing on the entries that had no chance of winning.
print(f"30 entries, at the price of {certificate.effective_candidates:.0f}")
_ = BoundComparisonDisplay.from_certificate(certificate)

# %%
# The bound holds if every entry was finished before its team saw a score on this test set, and
# if none is left off the list. Entries that were tuned on a public leaderboard break that.
