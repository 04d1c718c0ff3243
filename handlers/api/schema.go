package api

import (
	"reflect"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/hosts/inventory"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
)

// schema is the part of OpenAPI 3.0's schemas that the API needs.
type schema struct {
	Ref        string             `json:"$ref,omitempty"`
	Type       string             `json:"type,omitempty"`
	Format     string             `json:"format,omitempty"`
	Nullable   bool               `json:"nullable,omitempty"`
	Enum       []string           `json:"enum,omitempty"`
	Items      *schema            `json:"items,omitempty"`
	Properties map[string]*schema `json:"properties,omitempty"`
	Values     *schema            `json:"additionalProperties,omitempty"`
	Required   []string           `json:"required,omitempty"`
	AllOf      []*schema          `json:"allOf,omitempty"`
	AnyOf      []*schema          `json:"anyOf,omitempty"`
}

// schemas holds the API's own types by their Go names, which are therefore part of the contract.
// A nil one describes a request, in which every field is optional.
type schemas map[string]*schema

func of[T any]() reflect.Type { return reflect.TypeFor[T]() }

var scalars = map[reflect.Kind]schema{
	reflect.String: {Type: "string"}, reflect.Bool: {Type: "boolean"}, reflect.Float64: {Type: "number"},
	reflect.Int: {Type: "integer"}, reflect.Int32: {Type: "integer"}, reflect.Int64: {Type: "integer", Format: "int64"},
}

func (named schemas) of(t reflect.Type) *schema {
	switch t {
	case of[time.Time]():
		return &schema{Type: "string", Format: "date-time"}
	case of[metav1.Time]():
		return &schema{Type: "string", Format: "date-time", Nullable: true}
	case of[intstr.IntOrString]():
		return &schema{AnyOf: []*schema{{Type: "integer"}, {Type: "string"}}}
	case of[csvFile](), of[markdownFile](), of[binaryFile](), of[upload]():
		return &schema{Type: "string", Format: "binary"}
	case of[encodedObject]():
		return &schema{Type: "object"}
	case of[hostsFile]():
		return named.of(of[List[inventory.Spec]]())
	case of[freeze.Override]():
		return &schema{Type: "boolean"}
	case of[maintenance.Clearable[window.Window]]():
		return named.of(of[*window.Window]())
	case of[maintenance.Clearable[string]]():
		return named.of(of[*string]())
	case of[allLabels]():
		return named.of(of[labels.Set]())
	}
	switch t.Kind() {
	case reflect.Pointer:
		s := named.of(t.Elem())
		if s.Ref != "" {
			s = &schema{AllOf: []*schema{s}}
		}
		s.Nullable = true
		return s
	case reflect.Slice:
		return &schema{Type: "array", Items: named.of(t.Elem())}
	case reflect.Map:
		// A pod's usage is null while it is unknown.
		return &schema{Type: "object", Values: named.of(t.Elem()), Nullable: t == of[Amounts]()}
	case reflect.Struct:
		return named.object(t)
	default:
		s := scalars[t.Kind()]
		s.Enum = strings.Fields(enumerations[t])
		return &s
	}
}

func (named schemas) object(t reflect.Type) *schema {
	s := &schema{Type: "object", Properties: map[string]*schema{}}
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		s.Properties[name] = named.of(field.Type)
		if named != nil && options == "" {
			s.Required = append(s.Required, name)
		}
	}
	if named == nil || t.PkgPath() != of[API]().PkgPath() || strings.Contains(t.Name(), "[") {
		return s
	}
	named[t.Name()] = s
	return &schema{Ref: "#/components/schemas/" + t.Name()}
}
