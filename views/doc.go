// Package views holds the templ components, in a package for each subject. They get finished values, and do no I/O.
package views
