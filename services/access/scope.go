package access

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Scope limits what a caller may see. The zero Scope is the whole cluster.
// It holds text only, so that callers and grants can be compared and used as keys.
type Scope struct {
	// Namespaces are those whose pods, and whose other objects, may be seen.
	Namespaces Namespaces
	// HidesPeople leaves out who has asked for a change, and the reason that they gave.
	HidesPeople bool
}

// Namespaces is a set of namespaces. Its zero value is all of them, also those that are made later.
type Namespaces struct {
	limited bool
	// names are sorted, and separated by spaces.
	names string
}

// OnlyNamespaces is the set of the named ones, which may be none.
func OnlyNamespaces(names ...string) Namespaces {
	return Namespaces{limited: true, names: strings.Join(sets.List(sets.New(names...)), " ")}
}

// All reports whether none is left out.
func (n Namespaces) All() bool { return !n.limited }

// List is nil for all namespaces, and never nil otherwise.
func (n Namespaces) List() []string {
	if n.All() {
		return nil
	}
	return append([]string{}, strings.Fields(n.names)...)
}

// Matcher returns the test of whether a namespace is in the set.
func (n Namespaces) Matcher() func(namespace string) bool {
	if n.All() {
		return func(string) bool { return true }
	}
	return sets.New(n.List()...).Has
}
