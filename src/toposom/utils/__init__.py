"""What any program needs: files, downloads, processes, progress and typed settings."""
