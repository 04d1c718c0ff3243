package handlers_test

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/fleet"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

// Only query narrows an answer to what its caller may see, so the handlers may read from no other service.
func TestHandlersCallTheOtherServicesOnlyForChanges(t *testing.T) {
	var sources []byte
	for _, pattern := range []string{"*.go", "api/*.go"} {
		files, err := filepath.Glob(pattern)
		labtest.Must(t, err)
		for _, file := range files {
			text, err := os.ReadFile(file)
			labtest.Must(t, err)
			sources = append(sources, text...)
		}
	}
	for service := range reflect.TypeFor[fleet.Services]().Fields() {
		if service.Name == "Query" {
			continue
		}
		uses := regexp.MustCompile(`\b[pa]\.`+service.Name+`\.(\w+)`).FindAllSubmatch(sources, -1)
		if len(uses) == 0 {
			t.Errorf("no handler calls %s", service.Name)
		}
		for _, use := range uses {
			if method, found := service.Type.MethodByName(string(use[1])); !found || !isChange(method) {
				t.Errorf("%s looks like a read, which belongs in query", use[0])
			}
		}
	}
}

// isChange goes by the signature that all changes have: after the receiver a context, and then the user or the agent who acts.
func isChange(method reflect.Method) bool {
	actors := []reflect.Type{reflect.TypeFor[access.Caller](), reflect.TypeFor[*hosts.Host]()}
	signature := method.Type
	return signature.NumIn() > 3 && signature.In(1) == reflect.TypeFor[context.Context]() && slices.Contains(actors, signature.In(2)) &&
		!strings.HasPrefix(method.Name, "Get") && !strings.HasPrefix(method.Name, "List")
}
