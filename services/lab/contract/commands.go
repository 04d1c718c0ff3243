package contract

import (
	"fmt"

	"github.com/alecthomas/kong"
)

// FromCommands states every command of a command line, with its arguments and flags.
func FromCommands(application *kong.Application) Contract {
	c := Contract{}
	c.addCommand(application.Name, application.Node)
	return c
}

func (c Contract) addCommand(command string, node *kong.Node) {
	c.promise("%s", command)
	if node.DefaultCmd != nil {
		c.promise("%s defaults to %s", command, node.DefaultCmd.Name)
	}
	for i, argument := range node.Positional {
		c.addValue(command, fmt.Sprintf("argument %d <%s>", i+1, argument.Name), argument)
	}
	for _, flag := range node.Flags {
		name := "--" + flag.Name
		c.addValue(command, name, flag.Value)
		for _, variable := range flag.Envs {
			c.promise("%s %s reads %s", command, name, variable)
		}
		if flag.Short != 0 {
			c.promise("%s %s is also -%c", command, name, flag.Short)
		}
	}
	for _, child := range node.Children {
		c.addCommand(command+" "+child.Name, child)
	}
}

func (c Contract) addValue(command, name string, value *kong.Value) {
	subject := command + " " + name
	c.promise("%s", subject)
	c.promise("%s has type %s and default %q", subject, value.Target.Type(), value.Default)
	if value.Required {
		c.promise("%s requires %s", command, name)
	}
	if value.Enum == "" {
		return
	}
	c.promise("%s requires a listed value", subject)
	for _, allowed := range value.EnumSlice() {
		c.promise("%s may be %s", subject, allowed)
	}
}
