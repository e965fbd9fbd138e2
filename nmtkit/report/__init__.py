"""The report: what any set of tables holds, as one page and as figures and tables for a paper."""
