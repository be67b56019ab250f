// Command gorm runs one step of the trial of GORM, which logs each statement that fails.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"

	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"
)

type Account struct {
	ID      int
	Owner   string `gorm:"size:40;unique"`
	Balance int
	Note    *string
}

type Entry struct {
	ID        int
	AccountID int
	Account   Account
	Amount    int
}

var steps = map[string]func(*gorm.DB) error{
	"create":      create,
	"alter":       func(db *gorm.DB) error { return db.AutoMigrate(&Account{}, &Entry{}) },
	"work":        work,
	"undo-alter":  undoAlter,
	"undo-create": func(db *gorm.DB) error { return db.Migrator().DropTable(&Account{}) },
}

func main() {
	config := &gorm.Config{NamingStrategy: schema.NamingStrategy{SingularTable: true}, TranslateError: true}
	db, err := gorm.Open(mysql.Open(os.Getenv("DSN")), config)
	if err != nil {
		log.Fatal(err)
	}
	if err := steps[os.Args[1]](db); err != nil {
		log.Fatal(err)
	}
}

func create(db *gorm.DB) error {
	type Account struct {
		ID      int
		Owner   string `gorm:"size:40;unique"`
		Balance int
	}
	return db.AutoMigrate(&Account{})
}

func undoAlter(db *gorm.DB) error {
	if err := db.Migrator().DropTable(&Entry{}); err != nil {
		return err
	}
	return db.Migrator().DropColumn(&Account{}, "Note")
}

const note = "it's paid 🎉"

func work(db *gorm.DB) error {
	ann, bob := &Account{Owner: "ann", Balance: 100}, &Account{Owner: "bob", Balance: 100}
	if err := db.Create([]*Account{ann, bob}).Error; err != nil {
		return err
	}
	if err := db.Transaction(func(tx *gorm.DB) error { return transfer(tx, ann, bob) }); err != nil {
		return err
	}
	if err := emptyAccountsAndRegret(db); err != nil {
		return err
	}
	if err := db.Create(&Account{Owner: "ann"}).Error; !errors.Is(err, gorm.ErrDuplicatedKey) {
		return fmt.Errorf("a second ann gave %v", err)
	}

	var paid Entry
	if err := db.Joins("Account").First(&paid, "amount < ?", 0).Error; err != nil {
		return err
	}
	if *paid.Account.Note != note || paid.Account.Balance != 70 {
		return fmt.Errorf("read %q and %d", *paid.Account.Note, paid.Account.Balance)
	}
	return nil
}

func transfer(tx *gorm.DB, from, to *Account) error {
	if err := tx.Clauses(clause.Locking{Strength: "UPDATE"}).First(from).Error; err != nil {
		return err
	}
	if err := tx.Model(from).Updates(Account{Balance: from.Balance - 30, Note: new(note)}).Error; err != nil {
		return err
	}
	if err := emptyAccountsAndRegret(tx); err != nil {
		return err
	}
	if err := tx.Model(to).Update("balance", gorm.Expr("balance + ?", 30)).Error; err != nil {
		return err
	}
	return tx.Create([]Entry{{AccountID: from.ID, Amount: -30}, {AccountID: to.ID, Amount: 30}}).Error
}

func emptyAccountsAndRegret(db *gorm.DB) error {
	regret := errors.New("changed my mind")
	err := db.Transaction(func(tx *gorm.DB) error {
		if err := tx.Model(&Account{}).Where("balance > 0").Update("balance", 0).Error; err != nil {
			return err
		}
		return regret
	})
	if errors.Is(err, regret) {
		return nil
	}
	return err
}
