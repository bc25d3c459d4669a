"""Reading, checking and preparing data. Only this package imports h5py."""
