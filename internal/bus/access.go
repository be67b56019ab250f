package bus

import (
	"errors"
	"fmt"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/timing"
)

// homeAccount holds the streams, Lockstep's roles and the admins. Its name is
// a folder of the store, so it must never change.
const homeAccount = "LOCKSTEP"

// grantAccess gives each user who is not an admin a NATS account of their own,
// which imports the public subjects and nothing else.
//
// Permissions alone would not do. They do not cover reply subjects, so a user
// could have JetStream write its acknowledgement into the log; and whoever may
// subscribe to _INBOX.> reads everybody's replies, an admin's copy of the log
// among them. Across accounts, a reply can only land in the account that asked.
func grantAccess(opts *server.Options, cfg *config.Config, own *server.User) error {
	// Only the config language can turn on an account's JetStream before the server listens.
	if err := opts.ProcessConfigString("accounts: {" + homeAccount + ": {jetstream: enabled}}"); err != nil {
		return err
	}
	home := opts.Accounts[0]
	if err := exportPublic(home, cfg.Name); err != nil {
		return err
	}
	own.Account = home
	opts.Users = []*server.User{own}
	for i, name := range cfg.UserNames() {
		user := &server.User{Username: name, Password: cfg.Users[name].Password, Account: home}
		if user.Password == "" {
			return fmt.Errorf("user %s has no password", name)
		}
		if !cfg.Users[name].Admin {
			user.Account, user.Permissions = server.NewAccount(fmt.Sprintf("USER%d", i)), publicPermissions(cfg.Name)
			if err := importPublic(user.Account, home, cfg.Name); err != nil {
				return err
			}
			opts.Accounts = append(opts.Accounts, user.Account)
		}
		opts.Users = append(opts.Users, user)
	}
	return nil
}

func publicRequests(name events.Name) []string {
	return []string{name.Submit(), name.Intents(), name.Status()}
}

func exportPublic(home *server.Account, name events.Name) error {
	return errors.Join(
		// The time limit bounds the memory for acknowledgements of JetStream's that never come.
		home.AddServiceExport(name.Intents(), nil), home.SetServiceExportResponseThreshold(name.Intents(), timing.Request),
		home.AddStreamExport(name.Outcome("*"), nil), home.AddStreamExport(name.Published(">"), nil))
}

func importPublic(account, home *server.Account, name events.Name) error {
	return errors.Join(
		relayRequests(account, home, name), account.AddServiceImport(home, name.Intents(), name.Intents()),
		account.AddStreamImport(home, name.Outcome("*"), ""), account.AddMappedStreamImport(home, name.Published(">"), ">"))
}

// publicPermissions turn what would be silence into an error that the user sees.
func publicPermissions(name events.Name) *server.Permissions {
	return &server.Permissions{
		Publish: &server.SubjectPermission{Allow: publicRequests(name)},
		Subscribe: &server.SubjectPermission{Deny: append(publicRequests(name),
			name.Log(">"), string(name)+".shard.>", inboxPrefix(name)+".>", "$JS.>", "$SYS.>")},
	}
}

// inboxPrefix keeps the replies to Lockstep's own requests away from _INBOX,
// which users of a shared account may read.
func inboxPrefix(name events.Name) string { return string(name) + ".inbox" }
