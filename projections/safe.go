package projections

import "github.com/tidelog/tidelog/projections/internal/words"

// Safe writes out the characters of a text that a terminal would obey, line breaks included.
func Safe(text string) string { return words.Safe(text) }
