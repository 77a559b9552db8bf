# A second apply: one more web server, larger ones, and a new front page.
web_count = 3
web_size  = "medium"
release   = "1.1"
