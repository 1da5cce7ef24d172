"""The phases of a trial (select, attend, reward, learn), and the learner that runs them in batches."""
