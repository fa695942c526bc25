package clients

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/logger"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

type User struct {
	gorm.Model
	Name   string
	Orders []Order
	Notes  []Note
}

type Order struct {
	ID        uint
	UserID    uint
	User      *User
	Amount    int
	Status    string    `gorm:"default:new"`
	CreatedAt time.Time `gorm:"index"`
	Cursor    string    `gorm:"->;-:migration"`
}

type Note struct {
	ID, UserID uint
	Text       string
}

type Email struct {
	Address string `gorm:"primaryKey"`
	UserID  uint
}

func gormPage(db *gorm.DB, token string) (orders []Order, err error) {
	err = db.Select("*, riffle_cursor() AS ?", clause.Column{Name: "cursor"}).
		Where("riffle_after(?)", token).Order("created_at DESC").Limit(20).Find(&orders).Error
	return orders, err
}

func signUp(db *gorm.DB, name, address string) error {
	return db.Transaction(func(tx *gorm.DB) error {
		user := User{Name: name}
		if err := tx.Create(&user).Error; err != nil {
			return err
		}
		return tx.Create(&Email{Address: strings.ToLower(address), UserID: user.ID}).Error // a duplicate key if it is taken
	})
}

func TestGORM(t *testing.T) {
	compare(t, byBits, func(t *testing.T, engine testbed.Engine, url string, hasCursors bool) string {
		dialect := postgres.Open(url)
		if engine == testbed.MySQL {
			config := must(localdb.MySQLConfig(url))(t)
			config.ParseTime = true
			dialect = mysql.Open(config.FormatDSN())
		}
		app := gormApp{t: t, db: must(gorm.Open(dialect, &gorm.Config{Logger: logger.Discard, TranslateError: true}))(t)}
		defer func() { check(t, must(app.db.DB())(t).Close()) }()
		app.migrate(engine)
		app.insert()
		app.migrate(engine) // as at the application's next start
		app.read()
		app.walk(hasCursors)
		app.change()
		app.rollBack()
		return app.String()
	})
}

type gormApp struct {
	t  *testing.T
	db *gorm.DB
	transcript
}

func (a *gormApp) done(result *gorm.DB) (affected int64) {
	a.t.Helper()
	check(a.t, result.Error)
	return result.RowsAffected
}

func (a *gormApp) newest() *gorm.DB { return a.db.Model(&Order{}).Order("orders.created_at DESC") }

func (a *gormApp) amounts(query *gorm.DB) []int {
	a.t.Helper()
	var orders []Order
	a.done(query.Find(&orders))
	return amounts(orders)
}

func (a *gormApp) count(query *gorm.DB) (count int64) {
	a.t.Helper()
	a.done(query.Count(&count))
	return count
}

func amounts(orders []Order) (all []int) {
	for _, order := range orders {
		all = append(all, order.Amount)
	}
	return all
}

func (a *gormApp) migrate(engine testbed.Engine) {
	check(a.t, a.db.AutoMigrate(&User{}, &Order{}, &Note{}))
	check(a.t, a.db.Set("gorm:table_options", engine.Pick("", "COLLATE utf8mb4_bin")).AutoMigrate(&Email{}))
	for _, column := range must(a.db.Migrator().ColumnTypes(&Order{}))(a.t) {
		a.show("column", column.Name(), column.DatabaseTypeName())
	}
}

func (a *gormApp) insert() {
	users, orders := make([]User, userCount), make([]Order, orderCount)
	for i := range users {
		users[i] = User{Name: fmt.Sprint("user", 10+i), Notes: []Note{{Text: fmt.Sprint("a", i)}, {Text: fmt.Sprint("b", i)}}}
		a.done(a.db.Create(&users[i]))
	}
	for i := range orders {
		orders[i] = Order{UserID: users[ownerOf(i)].ID, Amount: i, Status: []string{"", "paid"}[i%2], CreatedAt: createdAt(i)}
	}
	a.done(a.db.CreateInBatches(orders, 30))
	family := []User{{Name: "x", Notes: []Note{{Text: "of x"}}}, {Name: "y", Notes: []Note{{Text: "of y"}}}}
	a.done(a.db.Create(&family))
	for _, user := range append(users, family...) {
		stored, note := User{}, Note{}
		a.done(a.db.First(&stored, user.ID))
		a.done(a.db.First(&note, user.Notes[len(user.Notes)-1].ID))
		a.show("ids", stored.Name, note.Text)
	}
	for _, order := range orders {
		a.show("id", a.amounts(a.db.Where("id = ?", order.ID)))
	}
}

func (a *gormApp) read() {
	for offset := 0; offset < 60; offset += 7 {
		a.show("page by offset", a.amounts(a.newest().Offset(offset).Limit(7)))
	}
	a.show("counts", a.count(a.db.Model(&User{})), a.count(a.newest().Where("status = ?", "paid")), a.count(a.db.Model(&Order{}).Distinct("user_id")))
	var users []User
	a.done(a.db.Preload("Orders", func(db *gorm.DB) *gorm.DB { return db.Order("amount") }).Order("name").Offset(2).Limit(4).Find(&users))
	for _, user := range users {
		a.show("preloaded", user.Name, amounts(user.Orders))
	}
	var orders []Order
	a.done(a.newest().Joins("User").Omit("Cursor").Offset(3).Limit(5).Find(&orders))
	for _, order := range orders {
		a.show("joined", order.User.Name, order.Amount)
	}
	rows := must(a.newest().Rows())(a.t)
	for rows.Next() {
		var order Order
		check(a.t, a.db.ScanRows(rows, &order))
		a.show("streamed", order.Amount, order.CreatedAt.UTC())
	}
	check(a.t, errors.Join(rows.Err(), rows.Close()))
	a.show("in batches", a.done(a.db.FindInBatches(&orders, 8, func(*gorm.DB, int) error { return nil })))
}

func (a *gormApp) walk(hasCursors bool) {
	for n, token := 0, ""; n < 4; n++ {
		if !hasCursors {
			a.show("pages by cursor", a.amounts(a.newest().Offset(20*n).Limit(20)))
			continue
		}
		orders := must(gormPage(a.db, token))(a.t)
		if a.show("pages by cursor", amounts(orders)); len(orders) > 0 {
			token = orders[len(orders)-1].Cursor
		}
	}
}

func (a *gormApp) change() {
	var orders []Order
	a.done(a.newest().Limit(9).Find(&orders))
	for i := range orders {
		orders[i].Amount += 100
	}
	a.done(a.db.Save(&orders[0]))
	a.done(a.db.Save(orders[1:])) // an upsert of all columns
	a.show("updated", a.done(a.db.Model(&Order{}).Where("amount < ?", 9).Update("amount", gorm.Expr("amount - ?", 10))),
		"deleted", a.done(a.db.Where("name < ?", "user14").Delete(&User{})), a.amounts(a.newest()))
	for i := range 8 {
		a.show("signing up", signUp(a.db, "new", []string{"a@example.com", "b@example.com", "A@example.com"}[i%3]))
	}
}

func (a *gormApp) rollBack() {
	undo := errors.New("undone")
	a.show(a.db.Transaction(func(tx *gorm.DB) error {
		a.done(tx.Create(&User{Name: "ghost"}))
		a.show(tx.Transaction(func(tx *gorm.DB) error {
			a.show("inside", a.done(tx.Where("amount > 0").Delete(&Order{})), a.count(tx.Model(&Order{})))
			return undo
		}))
		a.show("locked", a.amounts(tx.Clauses(clause.Locking{Strength: "UPDATE"}).Order("amount").Limit(3)))
		return undo
	}))
	a.show("rolled back", a.count(a.db.Model(&User{})), a.count(a.newest()))
}
