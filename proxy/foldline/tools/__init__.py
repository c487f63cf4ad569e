"""The tools that foldline offers to the model and answers itself."""
