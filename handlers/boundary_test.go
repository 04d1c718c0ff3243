package handlers_test

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/handlers"
	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/handlers/route"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/query"
)

// The handlers can reach a service only through their fields, so the fields show that every read goes through query.
func TestHandlersHoldNoServiceButQueryAndTheChanges(t *testing.T) {
	allowed := sets.New(
		reflect.TypeFor[*query.Service](), reflect.TypeFor[*query.Fleet](), reflect.TypeFor[query.Cluster](),
		reflect.TypeFor[route.Site](), reflect.TypeFor[*api.Sockets](),
		reflect.TypeFor[access.Policy](), reflect.TypeFor[*access.Attempts](), reflect.TypeFor[*access.Sessions](), reflect.TypeFor[*access.OIDC](),
	)
	for _, holder := range []reflect.Type{reflect.TypeFor[handlers.Pages](), reflect.TypeFor[api.API]()} {
		for field := range holder.Fields() {
			if allowed.Has(field.Type) {
				continue
			}
			if field.Type.Kind() != reflect.Interface || field.Type.NumMethod() == 0 {
				t.Errorf("%s.%s is a %s; read through query, or name the changes in an interface", holder, field.Name, field.Type)
				continue
			}
			for method := range field.Type.Methods() {
				if !isChange(method) {
					t.Errorf("%s.%s.%s looks like a read, which belongs in query", holder, field.Name, method.Name)
				}
			}
		}
	}
}

// isChange goes by the signature that all changes have: a context, and then the user or the agent who acts.
func isChange(method reflect.Method) bool {
	actors := []reflect.Type{reflect.TypeFor[access.Caller](), reflect.TypeFor[*hosts.Host]()}
	signature := method.Type
	return signature.NumIn() > 2 && signature.In(0) == reflect.TypeFor[context.Context]() && slices.Contains(actors, signature.In(1)) &&
		!strings.HasPrefix(method.Name, "Get") && !strings.HasPrefix(method.Name, "List")
}
