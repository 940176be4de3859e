"""Detection of faulty meters: the rules, the exclusion of meters, and the results."""
