package onboard

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/textfile"
)

const (
	maxSteps       = 40
	defaultTimeout = 300
	maxTimeout     = 24 * 60 * 60
)

// Recipe is what gives a host one role, which is the recipe's name.
type Recipe struct {
	Name        string       `yaml:"name"`
	Description string       `yaml:"description"`
	Steps       []RecipeStep `yaml:"steps"`
}

// RecipeStep runs a script, unless its check says that it is done, or awaits something.
type RecipeStep struct {
	Name           string `yaml:"name"`
	Check          string `yaml:"check"`
	Run            string `yaml:"run"`
	Needs          Need   `yaml:"needs"`
	Await          Goal   `yaml:"await"`
	TimeoutSeconds int    `yaml:"timeoutSeconds"`
}

// Need is what the server makes for one step alone.
type Need string

// The needs.
const (
	AgentBinary Need = "agentBinary"
	AgentToken  Need = "agentToken"
	JoinToken   Need = "joinToken"
)

// Goal is what a step waits for the server to see.
type Goal string

// The goals.
const (
	Heartbeat Goal = "heartbeat"
	NodeReady Goal = "node"
)

//go:embed recipes/*.yaml
var builtIn embed.FS

// LoadRecipes returns the built-in recipes, and those of a folder if one is named.
func LoadRecipes(dir string) (recipes []Recipe, err error) {
	own, _ := fs.Sub(builtIn, "recipes") // The compiler has checked the folder.
	if recipes, err = addRecipes(nil, own, "recipes"); err != nil || dir == "" {
		return recipes, err
	}
	return addRecipes(recipes, os.DirFS(dir), dir)
}

func addRecipes(recipes []Recipe, folder fs.FS, dir string) ([]Recipe, error) {
	files, err := fs.ReadDir(folder, ".")
	if err != nil {
		return nil, fault.New(fault.Invalid, "bad-recipe", "The folder of recipes %s can't be read: %v.", dir, errors.Unwrap(err))
	}
	for _, name := range textfile.YAMLFiles(files) {
		recipe, err := readRecipe(folder, name, recipes)
		if err != nil {
			return nil, fault.New(fault.Invalid, "bad-recipe", "The recipe %s can't be used: %v.", filepath.Join(dir, name), err)
		}
		recipes = append(recipes, recipe)
	}
	return recipes, nil
}

var recipeName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)

func readRecipe(folder fs.FS, name string, others []Recipe) (recipe Recipe, err error) {
	content, unread := fs.ReadFile(folder, name)
	text, err := textfile.Decode(content)
	if unread != nil {
		return recipe, unread
	}
	if err != nil {
		return recipe, err
	}
	if err := textfile.ParseYAML(text, &recipe); err != nil {
		return recipe, err
	}
	var places struct {
		Name  yaml.Node
		Steps []yaml.Node
	}
	_ = yaml.Unmarshal([]byte(text), &places) // It has just been read.
	switch line := max(places.Name.Line, 1); {
	case !recipeName.MatchString(recipe.Name):
		return recipe, fmt.Errorf("line %d: it needs a name of lower-case letters, digits, '-', '_' and '.'", line)
	case slices.ContainsFunc(others, func(r Recipe) bool { return r.Name == recipe.Name }):
		return recipe, fmt.Errorf("line %d: another recipe is named %s too", line, recipe.Name)
	case len(recipe.Steps) == 0 || len(recipe.Steps) > maxSteps || len(recipe.Steps) != len(places.Steps):
		return recipe, fmt.Errorf("line %d: it needs from 1 to %d steps, none of them empty", line, maxSteps)
	}
	for i, step := range recipe.Steps {
		if problem := step.problem(); problem != "" {
			return recipe, fmt.Errorf("line %d: %s", places.Steps[i].Line, problem)
		}
	}
	return recipe, nil
}

func (s RecipeStep) problem() string {
	switch {
	case s.Name == "":
		return "the step needs a name"
	case (s.Run == "") == (s.Await == ""):
		return "the step needs one of run and await"
	case !slices.Contains([]Goal{"", Heartbeat, NodeReady}, s.Await):
		return "await must be heartbeat or node"
	case !slices.Contains([]Need{"", AgentBinary, AgentToken, JoinToken}, s.Needs):
		return "needs must be agentBinary, agentToken or joinToken"
	case s.TimeoutSeconds < 0 || s.TimeoutSeconds > maxTimeout:
		return fmt.Sprintf("timeoutSeconds must be from 1 to %d", maxTimeout)
	}
	return ""
}

func (s RecipeStep) timeout() time.Duration {
	return time.Duration(cmp.Or(s.TimeoutSeconds, defaultTimeout)) * time.Second
}

// digest tells a resumed run whether a step is still the one that was done.
func (s RecipeStep) digest(server string) string {
	sum := sha256.Sum256(fmt.Append(nil, s, server))
	return hex.EncodeToString(sum[:8])
}

func (r Recipe) has(test func(RecipeStep) bool) bool { return slices.ContainsFunc(r.Steps, test) }
