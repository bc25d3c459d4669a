"""The main method as a library. It takes arrays and gives results, and knows no paths or stages."""
