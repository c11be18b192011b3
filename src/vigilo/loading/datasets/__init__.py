"""Cases from each type of file."""
