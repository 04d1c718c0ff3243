package access

import (
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/textfile"
)

// parseTokens reads lines of token,name,role and optional groups. No error repeats a field, since any might be a secret.
func parseTokens(text string) (map[tokenHash]Caller, error) {
	callers := map[tokenHash]Caller{}
	for i, line := range strings.Split(text, "\n") {
		if err := addLine(callers, line); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return callers, nil
}

func addLine(callers map[tokenHash]Caller, line string) error {
	fields, err := splitLine(line)
	if err != nil {
		return err
	}
	isHeader := slices.Contains([]string{"token,name,role", "token,name,role,groups"}, strings.ToLower(strings.Join(fields, ",")))
	if len(fields) == 0 || isHeader {
		return nil
	}
	return addToken(callers, fields)
}

// splitLine takes the separators that spreadsheets save, and drops their empty trailing cells.
func splitLine(line string) (fields []string, err error) {
	line = strings.TrimSpace(line)
	if strings.Trim(line, ",;\t\" ") == "" || strings.HasPrefix(line, "#") {
		return nil, nil
	}
	for _, separator := range "\t;," {
		split := splitAt(line, separator)
		if len(split) != 3 && len(split) != 4 {
			continue
		}
		// A name or a group may hold another separator.
		if _, isRole := ParseRole(split[2]); isRole {
			return split, nil
		}
		fields = split
	}
	if fields == nil {
		return nil, errors.New("it must have three fields, token,name,role, and may have groups as a fourth")
	}
	return fields, nil
}

func splitAt(line string, separator rune) []string {
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma = separator
	reader.TrimLeadingSpace = separator != '\t'
	fields, _ := reader.Read() // A wrong separator shows as a wrong count.
	for i := range fields {
		fields[i] = strings.TrimSpace(fields[i])
	}
	for len(fields) > 0 && fields[len(fields)-1] == "" {
		fields = fields[:len(fields)-1]
	}
	return fields
}

func addToken(callers map[tokenHash]Caller, fields []string) error {
	token, name := fields[0], fields[1]
	role, known := ParseRole(fields[2])
	caller := Caller{Name: name, Role: role, SignedIn: true}
	if len(fields) == 4 {
		// Each review adds that group anyway, and a caller who has it counts as signed in by Kubernetes.
		caller.Groups = NewGroups(lo.Without(strings.Fields(fields[3]), AuthenticatedGroup)...)
	}
	earlier, taken := callers[hashOf(token)]
	switch {
	case slices.Contains(fields, ""):
		return errors.New("the token and the name must not be empty")
	case !known:
		return errors.New("the third field must be admin, operator or viewer")
	case !textfile.IsToken(token):
		return errors.New("the token must be printable ASCII without spaces")
	case utf8.RuneCountInString(name) > maxNameLength || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("the name must be at most %d printable characters", maxNameLength)
	case strings.ContainsRune(name+string(caller.Groups), utf8.RuneError):
		return errors.New("the name or a group is not UTF-8 text; save the file as UTF-8")
	case taken && earlier != caller:
		return errors.New("an earlier line gives the same token another name, role or group")
	}
	callers[hashOf(token)] = caller
	return nil
}
