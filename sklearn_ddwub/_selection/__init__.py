"""The steps of `DDWUBSelector.fit`, each in a module: check, pose, audit, contest, certify."""
