"""Reading a dataset folder: what each file is, which picture it labels, and in which split."""
