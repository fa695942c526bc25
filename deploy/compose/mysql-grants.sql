-- The image has given app all rights on shop. The last of these is only for loading the sample.
GRANT ALL ON riffle.* TO 'app'@'%';
GRANT PROCESS, XA_RECOVER_ADMIN, SYSTEM_VARIABLES_ADMIN ON *.* TO 'app'@'%';
