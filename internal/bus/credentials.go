package bus

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/internal/config"
)

func embeddedAccess(cfg *config.Config, user string) ([]nats.Option, error) {
	opts := []nats.Option{nats.UserInfo(user, cfg.Users[user].Password)}
	trust, err := embeddedTrust(cfg.NATS)
	if trust != nil {
		opts = append(opts, nats.Secure(trust))
	}
	if cfg.Users[user].Admin {
		opts = append(opts, nats.SetCustomDialer(mendedDialer{trust}))
	}
	return opts, err
}

// embeddedTrust is nil without TLS.
func embeddedTrust(n config.NATS) (trust *tls.Config, err error) {
	switch {
	case !n.TLS.Enabled():
		return trust, nil
	case n.TLSCA == "":
		return trustOnly(n.TLS.Cert)
	}
	authorities, err := os.ReadFile(n.TLSCA)
	if err != nil {
		return nil, fmt.Errorf("read nats.tlsca: %w", err)
	}
	trust = &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	if !trust.RootCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("nats.tlsca: %s holds no PEM certificate", n.TLSCA)
	}
	trust.ServerName, _, err = net.SplitHostPort(dialAddress(n.Listen))
	return trust, err
}

// trustOnly accepts the certificate in this file, at whatever address it is met.
func trustOnly(path string) (*tls.Config, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read nats.tls.cert: %w", err)
	}
	block, rest := pem.Decode(text)
	for block != nil && block.Type != "CERTIFICATE" {
		block, rest = pem.Decode(rest)
	}
	if block == nil {
		return nil, fmt.Errorf("nats.tls.cert: %s holds no PEM certificate", path)
	}
	cert, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("nats.tls.cert: %w", err)
	}
	trust := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	trust.RootCAs.AddCert(cert)
	if len(cert.DNSNames) > 0 {
		trust.ServerName = cert.DNSNames[0]
	} else if len(cert.IPAddresses) > 0 {
		trust.ServerName = cert.IPAddresses[0].String()
	}
	return trust, nil
}

// ownServerAccess takes credentials from the config or else the nats CLI's
// variables. Any in the URL beat both, in the client library.
func ownServerAccess(n config.NATS) ([]nats.Option, error) {
	if n.User+n.Token+n.Creds+n.NKey == "" {
		n.User, n.Token, n.Creds, n.NKey = os.Getenv("NATS_USER"), os.Getenv("NATS_TOKEN"), os.Getenv("NATS_CREDS"), os.Getenv("NATS_NKEY")
	}
	opts := ownServerTLS(n)
	switch password := cmp.Or(n.Password, os.Getenv("NATS_PASSWORD")); {
	case n.Creds != "":
		opts = append(opts, nats.UserCredentials(n.Creds))
	case n.NKey != "":
		nkey, err := nats.NkeyOptionFromSeed(n.NKey)
		if err != nil {
			return nil, fmt.Errorf("read nats.nkey: %w", err)
		}
		opts = append(opts, nkey)
	case n.User != "" && password != "":
		opts = append(opts, nats.UserInfo(n.User, password))
	case n.Token != "" || n.User != "": // the nats CLI takes a user with no password for a token
		opts = append(opts, nats.Token(cmp.Or(n.Token, n.User)))
	}
	return opts, nil
}

func ownServerTLS(n config.NATS) []nats.Option {
	var opts []nats.Option
	if cert := cmp.Or(n.TLSCert, os.Getenv("NATS_CERT")); cert != "" {
		opts = append(opts, nats.ClientCert(cert, cmp.Or(n.TLSKey, os.Getenv("NATS_KEY"))))
	}
	if ca := cmp.Or(n.TLSCA, os.Getenv("NATS_CA")); ca != "" {
		opts = append(opts, nats.RootCAs(ca))
	}
	return opts
}
