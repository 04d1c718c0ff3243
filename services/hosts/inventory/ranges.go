package inventory

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

const maxPatternBytes = 300

var hostRange = regexp.MustCompile(`^(.*?)\[(\d{0,9}|[a-zA-Z]):(\d{1,9}|[a-zA-Z])(?::(\d{1,9}))?\](.*)$`)

// expand writes out Ansible's ranges, such as web[01:10:2] and db-[a:f]. It counts before it writes.
func expand(pattern string) ([]string, error) {
	parts := hostRange.FindStringSubmatch(pattern)
	if parts == nil {
		return []string{pattern}, nil
	}
	bad := Invalid("The range in %q must run upwards, between two numbers or two letters.", phrase.Clip(pattern, 64))
	head := parts[1]
	from, to := cmp.Or(parts[2], "0"), parts[3]
	stride, _ := strconv.Atoi(cmp.Or(parts[4], "1")) // The pattern admits only digits.
	first, firstIsLetter := rangeBound(from)
	last, lastIsLetter := rangeBound(to)
	format := "%d"
	switch {
	case firstIsLetter != lastIsLetter:
		return nil, bad
	case firstIsLetter:
		format = "%c"
	case from[0] == '0':
		format = fmt.Sprint("%0", len(from), "d")
	}
	if first > last || stride == 0 {
		return nil, bad
	}
	tails, err := expand(parts[5])
	if err != nil {
		return nil, err
	}
	if ((last-first)/stride+1)*len(tails) > MaxHosts {
		return nil, ErrTooMany
	}
	var names []string
	for i := first; i <= last; i += stride {
		for _, tail := range tails {
			names = append(names, head+fmt.Sprintf(format, i)+tail)
		}
	}
	return names, nil
}

// rangeBound reads a number, or a letter as its lower-case character code.
func rangeBound(text string) (value int, isLetter bool) {
	if number, err := strconv.Atoi(text); err == nil {
		return number, false
	}
	return int(strings.ToLower(text)[0]), true
}
