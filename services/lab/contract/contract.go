// Package contract pins Nodeyard's API, flags and metrics in golden files, so that they change only on purpose.
package contract

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Contract is a set of statements about an interface, such as "serve --listen has type string".
type Contract sets.Set[string]

func (c Contract) promise(format string, args ...any) {
	c[fmt.Sprintf(format, args...)] = sets.Empty{}
}

// Text lists the statements in order, one a line.
func (c Contract) Text() []byte {
	return []byte(strings.Join(sets.List(sets.Set[string](c)), "\n") + "\n")
}
