package cli

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/handlers"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/lab/contract"
)

const projectRoot = "../.."

func readProjectFile(t *testing.T, name string) string {
	t.Helper()
	content, err := fs.ReadFile(os.DirFS(projectRoot), name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// projectFiles lists the files in some folders whose names have a suffix.
func projectFiles(t *testing.T, suffix string, folders ...string) (names []string) {
	t.Helper()
	for _, folder := range folders {
		err := fs.WalkDir(os.DirFS(projectRoot), folder, func(name string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(name, suffix) {
				names = append(names, name)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return names
}

// checkGeneratedPart treats the part of a page between two comments as a golden file.
func checkGeneratedPart(t *testing.T, page, part string) {
	t.Helper()
	const begin, end = "<!-- generated -->\n", "<!-- /generated -->\n"
	before, rest, _ := strings.Cut(readProjectFile(t, page), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		t.Fatalf("%s lacks %q or %q", page, begin, end)
	}
	contract.CheckGolden(t, path.Join(projectRoot, page), []byte(before+begin+part+"\n"+end+after))
}

func TestTheManualsFlagsMatchTheirGoldenFile(t *testing.T) {
	parser, err := kong.New(&commands{}, parserOptions("$XDG_DATA_HOME")...)
	if err != nil {
		t.Fatal(err)
	}
	var tables strings.Builder
	escape := strings.NewReplacer("*", `\*`, "|", `\|`)
	for _, flags := range lo.PartitionBy(parser.Model.DefaultCmd.Flags, groupOf) {
		fmt.Fprintf(&tables, "\n### %s\n\n| Flag and default | Meaning |\n|---|---|\n", groupOf(flags[0]))
		for _, flag := range flags {
			fmt.Fprintf(&tables, "| `%s` | %s |\n", withDefault(flag), escape.Replace(flag.Help))
		}
	}
	checkGeneratedPart(t, "docs/configuration.md", tables.String())
}

func groupOf(flag *kong.Flag) string {
	if flag.Group == nil {
		return "Other"
	}
	return flag.Group.Title
}

// withDefault leaves out an address, which the flag's help describes.
func withDefault(flag *kong.Flag) string {
	if flag.Default == "" || strings.Contains(flag.Default, "://") {
		return "--" + flag.Name
	}
	return "--" + flag.Name + "=" + flag.Default
}

// errorKinds are the rows of the manual's table. A code of two kinds is in the first one's row.
var errorKinds = []struct {
	kind          fault.Kind
	name, meaning string
}{
	{fault.Invalid, "Invalid", "The request is wrong"},
	{fault.Unauthenticated, "Unauthenticated", "The caller is not signed in"},
	{fault.Forbidden, "Forbidden", "It is not allowed"},
	{fault.NotFound, "NotFound", "It doesn't exist, or the caller may not see it"},
	{fault.Conflict, "Conflict", "It doesn't fit the present state"},
	{fault.TooLarge, "TooLarge", "It is past a [limit](configuration.md#limits)"},
	{fault.NeedsConsent, "NeedsConsent", "Send it again with [consent](#consent)"},
	{fault.TooMany, "TooMany", "Wait for `Retry-After`, and send it again"},
	{fault.Internal, "Internal", "The server's log has the cause"},
	{fault.Unavailable, "Unavailable", "The server can't answer now"},
}

// commandCodes end a command, and never reach a client.
var commandCodes = []string{
	"bad-backup", "bad-embed-secret", "bad-flag", "bad-kubeconfig", "bad-recipe", "bad-tokens-file", "cannot-listen", "data-dir-in-use", "data-dir-unusable",
	"no-kubeconfig", "no-store", "restore-unfinished", "same-cluster", "store-not-empty", "store-too-new",
}

var (
	newFault     = regexp.MustCompile(`\bNew\((?:fault\.)?([A-Z]\w+),\s*(?:\w+\.)*("[a-z0-9-]+"|\w+),`)
	codeConstant = regexp.MustCompile(`(?m)^(?:const |\t)(\w*[cC]ode\w*) += ("[a-z0-9-]+")`)
)

// errorCodesByKind reads the calls of fault.New in the source.
func errorCodesByKind(t *testing.T) map[string][]string {
	t.Helper()
	var source strings.Builder
	for _, name := range projectFiles(t, ".go", "services", "views", "handlers", "web") {
		if !strings.HasSuffix(name, "_test.go") {
			source.WriteString(readProjectFile(t, name))
		}
	}
	constants := map[string]string{}
	for _, match := range codeConstant.FindAllStringSubmatch(source.String(), -1) {
		constants[match[1]] = match[2]
	}
	codes := map[string][]string{}
	for _, match := range newFault.FindAllStringSubmatch(source.String(), -1) {
		kind, code := match[1], lo.ValueOr(constants, match[2], match[2])
		passesOnAnother := code == "Code"
		if strings.HasPrefix(code, `"`) {
			codes[kind] = append(codes[kind], strings.Trim(code, `"`))
		} else if !passesOnAnother && strings.Contains(match[0], "fault.") {
			t.Errorf("the code in %s is neither a literal nor a constant with Code in its name", match[0])
		}
	}
	return codes
}

func TestTheManualsErrorCodesMatchTheirGoldenFile(t *testing.T) {
	codesByKind, listed := errorCodesByKind(t), slices.Clone(commandCodes)
	var table strings.Builder
	table.WriteString("\n| Status | Meaning | Codes |\n|---|---|---|\n")
	for _, row := range errorKinds {
		codes := lo.Without(lo.Uniq(codesByKind[row.name]), listed...)
		slices.Sort(codes)
		listed = append(listed, codes...)
		fmt.Fprintf(&table, "| %d | %s | `%s` |\n", handlers.StatusOf(&fault.Error{Kind: row.kind}), row.meaning, strings.Join(codes, "`, `"))
	}
	checkGeneratedPart(t, "docs/api.md", table.String())
}

var (
	codeBlock    = regexp.MustCompile("(?s)```.*?```")
	relativeLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor  = regexp.MustCompile(`[^a-z0-9 _-]`)
)

func anchorsOf(page string) []string {
	return lo.Map(heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1), func(match []string, _ int) string {
		return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
	})
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	for _, page := range projectFiles(t, ".md", "README.md", "CHANGELOG.md", "docs") {
		for _, link := range relativeLink.FindAllStringSubmatch(codeBlock.ReplaceAllString(readProjectFile(t, page), ""), -1) {
			target, anchor := lo.Ternary(link[1] == "", page, path.Join(path.Dir(page), link[1])), link[2]
			if _, err := fs.Stat(os.DirFS(projectRoot), target); err != nil {
				t.Errorf("%s links to %s, which is missing", page, target)
			} else if anchor != "" && !slices.Contains(anchorsOf(readProjectFile(t, target)), anchor) {
				t.Errorf("%s links to #%s, which %s lacks", page, anchor, target)
			}
		}
	}
}
