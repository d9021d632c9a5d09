"""Tables, figures and sentences; executing the notebooks and building the book."""
