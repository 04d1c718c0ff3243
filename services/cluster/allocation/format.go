package allocation

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// Title is a resource's name within a sentence.
func Title(name corev1.ResourceName) string {
	if name == corev1.ResourceCPU {
		return "CPU"
	}
	return string(name)
}

// Format writes an amount as people write it in a manifest: 250m, 1.5, 1.1Gi, 500k.
func Format(name corev1.ResourceName, value int64) string {
	switch {
	case value == 0:
		return "0"
	case name == corev1.ResourceCPU && value < 1000:
		return strconv.FormatInt(value, 10) + "m"
	case name == corev1.ResourceCPU:
		return decimal(float64(value) / 1000)
	case IsBytes(name):
		return formatBytes(value)
	}
	return strconv.FormatInt(value, 10)
}

// IsBytes reports whether a resource is counted in bytes.
func IsBytes(name corev1.ResourceName) bool {
	return name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage ||
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// formatBytes prefers whichever kind of unit is exact, and else rounds in binary units.
func formatBytes(value int64) string {
	binary, binaryUnit := reduce(value, 1024, "", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
	metric, metricUnit := reduce(value, 1000, "", "k", "M", "G", "T", "P", "E")
	if binary != math.Trunc(binary) && value%1000 == 0 && len(decimal(metric)) <= 4 {
		return decimal(metric) + metricUnit
	}
	precision := 10.0
	if binary < 10 {
		precision = 100
	}
	return decimal(math.Round(binary*precision)/precision) + binaryUnit
}

func reduce(value, step int64, units ...string) (float64, string) {
	size := int64(1)
	i := 0
	for value/size >= step {
		size *= step
		i++
	}
	return float64(value) / float64(size), units[i]
}

func decimal(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

// A long exponent would keep the quantity parser busy for minutes.
var plainQuantity = regexp.MustCompile(`^[0-9.]{1,20}([A-Za-z]{0,2}|[eE]\+?[0-9]{1,2})$`)

// Parse reads an amount that a user typed.
func Parse(name corev1.ResourceName, text string) (int64, error) {
	if plainQuantity.MatchString(text) {
		if quantity, err := resource.ParseQuantity(text); err == nil {
			return FromList(corev1.ResourceList{name: quantity}).Get(name), nil
		}
	}
	example := "500m or 2"
	if IsBytes(name) {
		example = "512Mi or 2Gi"
	} else if IsDevice(name) {
		example = "1"
	}
	return 0, fault.New(fault.Invalid, "bad-quantity", "%q is not an amount of %s. Write it as in a manifest, such as %s.", phrase.Clip(text, 64), Title(name), example)
}

// IsDevice reports whether a name is that of an extended resource or of a DRA driver. Both have a domain, which Kubernetes' own resources lack.
func IsDevice(name corev1.ResourceName) bool { return strings.Contains(string(name), ".") }
