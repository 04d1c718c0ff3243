// Package textfile reads text as people save it, and writes sheets that are safe to open.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode reads UTF-8, or UTF-16 with a byte order mark, with any kind of line ending. A byte
// of another encoding becomes U+FFFD, so that it matters only in a field that is used.
func Decode(content []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return "", errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	return strings.ReplaceAll(strings.ReplaceAll(string(text), "\r\n", "\n"), "\r", "\n"), nil
}

// Read decodes a file of at most 1 MiB.
func Read(path string) (string, error) {
	const limit = 1 << 20
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return "", err
	}
	if len(content) > limit {
		return "", errors.New("it is larger than 1 MiB")
	}
	return Decode(content)
}

// ReadToken reads a file that holds one bearer token. No error repeats its content.
func ReadToken(path string) (string, error) {
	text, err := Read(path)
	text = strings.TrimSpace(text)
	if err == nil && !IsToken(text) {
		err = errors.New("it must hold one token of printable ASCII without spaces")
	}
	if err != nil {
		return "", fmt.Errorf("the token file %s can't be used: %w", path, err)
	}
	return text, nil
}

// IsToken reports whether text can stand in an Authorization header.
func IsToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}
