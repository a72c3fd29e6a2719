"""The steps of `DDWUBSelector.fit`, in order: pose, audit, hold the contest, certify."""
