package mysql

import (
	"slices"
	"strings"

	codes "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/internal/sqlerr"
)

func hasCode(err error, wanted ...uint16) bool {
	return err != nil && slices.Contains(wanted, sqlerr.From(err).Code)
}

// IsUndefined reports a missing table, column, key, routine or other object.
func (*Engine) IsUndefined(err error) bool {
	const unknownView, noSuchCheck, noSuchConstraint = 4092, 3821, 3940
	return hasCode(err, codes.ER_NO_SUCH_TABLE, codes.ER_BAD_TABLE_ERROR, codes.ER_BAD_FIELD_ERROR, codes.ER_CANT_DROP_FIELD_OR_KEY,
		codes.ER_KEY_DOES_NOT_EXITS, codes.ER_SP_DOES_NOT_EXIST, codes.ER_TRG_DOES_NOT_EXIST, codes.ER_BAD_DB_ERROR,
		codes.ER_DB_DROP_EXISTS, codes.ER_FK_CANNOT_OPEN_PARENT, codes.ER_DROP_PARTITION_NON_EXISTENT, unknownView, noSuchCheck, noSuchConstraint)
}

// IsDuplicate reports a table, column, key, routine or other object that exists already.
func (*Engine) IsDuplicate(err error) bool {
	const duplicateCheck = 3822
	return hasCode(err, codes.ER_TABLE_EXISTS_ERROR, codes.ER_DUP_FIELDNAME, codes.ER_DUP_KEYNAME, codes.ER_MULTIPLE_PRI_KEY,
		codes.ER_SP_ALREADY_EXISTS, codes.ER_TRG_ALREADY_EXISTS, codes.ER_DB_CREATE_EXISTS, codes.ER_FK_DUP_NAME,
		codes.ER_SAME_NAME_PARTITION, duplicateCheck) ||
		hasCode(err, codes.ER_CANT_CREATE_TABLE) && strings.Contains(sqlerr.From(err).Message, "errno: 121") // MariaDB's duplicate foreign key
}

// IsMissingObject reports an unknown table or column.
func (*Engine) IsMissingObject(err error) bool {
	return sqlerr.Is(err, "42S02") || sqlerr.Is(err, "42S22")
}

// IsLockTimeout reports the error that LimitLockWaits brings about.
func (*Engine) IsLockTimeout(err error) bool { return hasCode(err, codes.ER_LOCK_WAIT_TIMEOUT) }

// IsLoneNull implements router.Engine.
func (*Engine) IsLoneNull(err error) bool { return hasCode(err, codes.ER_BAD_NULL_ERROR) }
