package outbound

import (
	"net/netip"
	"strings"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/textfile"
)

// CheckTokenFile refuses a file of a bearer token that can't be used. The path may be empty.
func CheckTokenFile(path string) error {
	if path == "" {
		return nil
	}
	_, err := textfile.ReadToken(path)
	return err
}

// ParseRanges reads the address ranges of a flag.
func ParseRanges(flag string, texts []string) (ranges []netip.Prefix, err error) {
	for _, text := range texts {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil {
			return nil, fault.BadFlag("%s takes address ranges such as 192.0.2.0/24, not %q.", flag, text)
		}
		ranges = append(ranges, prefix.Masked())
	}
	return ranges, nil
}
