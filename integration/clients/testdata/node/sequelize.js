// A Sequelize application that prints what it sees.
const { Sequelize, DataTypes, Op, Transaction, UniqueConstraintError, fn, col, where } = require('sequelize');
const Umzug = require('umzug');
const { url, show, times, amounts, createdAt, inTurn, walk } = require('./shop');

const sequelize = new Sequelize(url, { logging: false, define: { underscored: true } });
const User = sequelize.define('user', { name: DataTypes.STRING });
const Order = sequelize.define('order', { amount: DataTypes.INTEGER, status: DataTypes.ENUM('new', 'paid', 'kept') });
const Email = sequelize.define('email', {
  address: { type: DataTypes.STRING, primaryKey: true },
  userId: DataTypes.INTEGER,
}, { collate: 'utf8mb4_bin' });
const Tag = sequelize.define('tag', { label: { type: DataTypes.STRING, unique: true } });
User.hasMany(Order);
Order.belongsTo(User);

const page = (token = null) => Order.findAll({
  attributes: { include: [[fn('riffle_cursor'), 'cursor']] },
  where: where(fn('riffle_after', token), true),
  order: [['createdAt', 'DESC']], limit: 20,
});

const signUp = (name, address) => sequelize.transaction(async (transaction) => {
  const user = await User.create({ name }, { transaction });
  // UniqueConstraintError if the address is taken
  await Email.create({ address: address.toLowerCase(), userId: user.id }, { transaction });
});

const order = [['createdAt', 'DESC']];

async function migrate() {
  const tables = sequelize.getQueryInterface();
  const umzug = new Umzug({
    storage: 'sequelize',
    storageOptions: { sequelize },
    migrations: Umzug.migrationsList([
      { name: '1-tables', up: () => sequelize.sync() },
      { name: '2-index', up: () => tables.addIndex('orders', ['created_at']) },
      { name: '3-note', up: () => tables.addColumn('orders', 'note', DataTypes.TEXT), down: () => tables.removeColumn('orders', 'note') },
    ]),
  });
  await umzug.up();
  await umzug.down();
  show('migrated', (await umzug.executed()).map((m) => m.file), await tables.describeTable('orders'), (await tables.showAllTables()).sort());
}

async function insert() {
  const users = [await User.create({ name: 'user00' }), ...await User.bulkCreate(times(15, (i) => ({ name: `user${i + 10}` })))];
  const orders = await Order.bulkCreate(times(50, (i) => (
    { userId: users[(i * 7) % 15].id, amount: i, status: ['new', 'paid'][i % 2], createdAt: createdAt(i) })));
  show('ids', await inTurn(users, async (u) => (await u.reload()).name), amounts(await inTurn(orders, (o) => o.reload())));
  const findOrCreate = async (model, values) => {
    const [row, created] = await model.findOrCreate({ where: values });
    return [created, (await model.findByPk(row.id)).createdAt > 0];
  };
  show('find or create', await inTurn(['user00', 'late', 'late'], (name) => findOrCreate(User, { name })), await findOrCreate(Tag, { label: 'a' }));
  await Email.create({ address: 'held@example.com', userId: 1 });
  await sequelize.transaction(async (transaction) => {
    const clash = Email.findOrCreate({ where: { userId: 2 }, defaults: { address: 'held@example.com' }, transaction });
    show('find or create, with a clash', await clash.catch((error) => [error.name, error.fields]), await Email.count({ transaction }));
  });
  await Email.upsert({ address: 'held@example.com', userId: 3 });
  await User.upsert({ id: users[1].id, name: 'user01' });
  show('upserted', (await Email.findByPk('held@example.com')).userId, (await users[1].reload()).name);
}

async function alter() {
  await sequelize.sync({ alter: true });
  show('altered', await sequelize.getQueryInterface().describeTable('orders'));
}

async function read() {
  show('pages by offset', await inTurn(times(8, (i) => 7 * i), async (offset) => amounts(await Order.findAll({ order, offset, limit: 7 }))));
  show('counts', await Order.count(), await Order.sum('amount'), await User.count({ include: { model: Order, where: { status: 'paid' } }, distinct: true }),
    await Order.findAll({ attributes: ['status', [fn('avg', col('amount')), 'mean']], group: 'status', order: ['status'], raw: true }));
  for (const include of [{}, { where: { status: 'paid' } }, { separate: true, limit: 2, order }]) {
    const { count, rows } = await User.findAndCountAll({ include: { model: Order, ...include }, order: ['name'], offset: 2, limit: 4, distinct: true });
    show('included', count, rows.map((u) => [u.name, amounts(u.orders).sort()]));
  }
  show('to one', (await Order.findAll({ include: User, order, offset: 3, limit: 5 })).map((o) => o.user.name));
  await walk(page, (offset) => Order.findAll({ order, offset, limit: 20 }), (row) => row.get('cursor'));
}

async function change() {
  const first = await Order.findOne({ order });
  await first.update({ amount: 500 });
  await first.increment('amount');
  show('changed', await Order.update({ status: 'kept' }, { where: { amount: { [Op.lt]: 9 } } }), await Order.destroy({ where: { amount: [11, 12, 13] } }));
  const leaving = await User.findAll({ where: { name: ['user12', 'user13'] } });
  await Order.destroy({ where: { userId: leaving.map((user) => user.id) } });
  await inTurn(leaving, (user) => user.destroy());
  show('destroyed', await User.count(), await Order.sum('amount'));
}

async function rollBack() {
  const transaction = await sequelize.transaction({ isolationLevel: Transaction.ISOLATION_LEVELS.REPEATABLE_READ });
  await User.create({ name: 'ghost' }, { transaction });
  const nested = await sequelize.transaction({ transaction });
  show('inside', await Order.destroy({ where: {}, transaction: nested }), await Order.count({ transaction }));
  await nested.rollback();
  show('locked', amounts(await Order.findAll({ order, limit: 3, lock: true, transaction })));
  await transaction.rollback();
  show('rolled back', await User.count(), await Order.count());
}

async function constraints() {
  const addresses = times(8, (i) => ['a@example.com', 'b@example.com', 'A@example.com'][i % 3]);
  show('taken', await inTurn(addresses, (address) => signUp('new', address).catch((error) => error instanceof UniqueConstraintError)), await User.count());
}

inTurn([migrate, insert, alter, read, change, rollBack, constraints], (step) => step()).then(() => sequelize.close());
