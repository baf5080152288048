package python

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/events"
)

const (
	fixInterpreter = "put the `ray` command on the daemon's PATH, " +
		"or set provider.tidelog.python to the Python that has Ray"
	fixModule = "correct provider.module (package.module.Class), install what is missing for that Python, " +
		"add the module's folder to the daemon's PYTHONPATH, or name another Python in provider.tidelog.python"
)

// Check returns an error if a config's provider class cannot be imported. It builds no provider.
func Check(ctx context.Context, config *clusteryaml.Config, path string) error {
	dir, err := os.MkdirTemp("", "tidelog-python-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b, err := newBridge(ctx, Options{
		Config: func() *clusteryaml.Config { return config }, ConfigPath: path,
		Patience: defaultPatience, Warn: func(string) {},
	}, dir)
	if err != nil {
		return err
	}
	err = b.load()
	if problem, ok := errors.AsType[*events.Problem](err); ok {
		return errors.New(strings.TrimSuffix(problem.Message+": "+problem.Fix, ": "))
	}
	b.drop("was only a trial")
	return nil
}

// notLoaded is the problem of a provider that cannot run until a person has fixed the head or the config.
func notLoaded(message, fix string) *events.Problem {
	return &events.Problem{Class: events.ProblemConfig, Code: "ProviderNotLoaded", Message: message, Fix: fix}
}

func notImported(config *clusteryaml.Config, interpreter string, err error) *events.Problem {
	class := cmp.Or(config.Provider.Module, fmt.Sprintf("Ray's provider %q", config.Provider.Type))
	message := fmt.Sprintf("%s cannot import %s: %s", interpreter, class, clusteryaml.Redact(err.Error(), config))
	raised, ok := errors.AsType[*failure](err)
	switch {
	case errors.Is(err, context.Canceled):
		return classify(err)
	case !ok:
		return notLoaded(message, "check that it is Python 3.9 or later, and try the import by hand")
	case raised.Message == "No module named 'ray'":
		return notLoaded(message, fixInterpreter)
	case raised.Code == "NotImplementedError":
		return notLoaded(message, "correct provider.type, or use the type external with the class in provider.module")
	case config.Provider.Module != "":
		return notLoaded(message, fixModule)
	}
	return notLoaded(message, "install the cloud's SDK for that Python, or name another in provider.tidelog.python")
}
