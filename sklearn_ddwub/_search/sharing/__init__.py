"""Let candidates share a fit, where the result is exactly that of fitting them separately.

Each candidate becomes a job with a path of keys: one for every leading pipeline step, then one
for the final estimator, which leaves out the parameters that a rule can vary after fitting. Jobs
whose paths start alike share the work up to where they part. If shared work fails, the jobs that
it would have served are fitted separately, so each gets its own result or its own error.
"""

from .fitting import fit_jobs
from .jobs import Job, group_by_key, plan_jobs, separately

__all__ = ["Job", "fit_jobs", "group_by_key", "plan_jobs", "separately"]
