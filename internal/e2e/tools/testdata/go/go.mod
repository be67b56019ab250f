// This lists only what go_test.go builds, with its tags. To update it, run that build with -mod=mod;
// `go mod tidy` would add the drivers of every other database.
module trials

go 1.27

require (
	github.com/golang-migrate/migrate/v4 v4.20.1
	github.com/pressly/goose/v3 v3.30.2
	gorm.io/driver/mysql v1.6.1
	gorm.io/gorm v1.31.2
)

require (
	filippo.io/edwards25519 v1.2.0 // indirect
	github.com/go-sql-driver/mysql v1.11.0 // indirect
	github.com/jinzhu/inflection v1.0.0 // indirect
	github.com/jinzhu/now v1.1.5 // indirect
	golang.org/x/text v0.44.0 // indirect
)
